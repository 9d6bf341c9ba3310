"""What lies behind a bias: experiments on one tool, and stage 5 of the study."""
