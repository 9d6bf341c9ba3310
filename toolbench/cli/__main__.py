from toolbench.cli import main

raise SystemExit(main())
