"""SmolLM3's chat template, edited for agents under llama.cpp: python -m benchmarks.smollm3_template > agent.jinja

Its own template leaves earlier calls out of a conversation, so the model cannot see what it has tried.
"""

from pathlib import Path

from huggingface_hub import hf_hub_download

_TURN = """{% generation %}
        {{- content.lstrip("\\n") + "<|im_end|>\\n" -}}
        {% endgeneration %}"""
_TURN_WITH_CALLS = """{{- content.lstrip("\\n") -}}
        {%- for call in message.tool_calls or [] -%}
            {{- '<tool_call>\\n{"name": "' + call.function.name + '", "arguments": ' -}}
            {{- (call.function.arguments | tojson) + "}\\n</tool_call>" -}}
        {%- endfor -%}
        {{- "<|im_end|>\\n" -}}"""
_EDITS = {"(tool | string)": "(tool | tojson)", _TURN: _TURN_WITH_CALLS}
_BEGUN_CALL = '{%- if add_generation_prompt and tools -%}{{- "<tool_call>\\n" -}}{%- endif -%}'


def main() -> None:
    template = Path(hf_hub_download("HuggingFaceTB/SmolLM3-3B", "chat_template.jinja")).read_text()
    for old, new in _EDITS.items():
        if old not in template:
            raise SystemExit(f"the template no longer has {old!r}")
        template = template.replace(old, new)
    print(template + _BEGUN_CALL)


if __name__ == "__main__":
    main()
