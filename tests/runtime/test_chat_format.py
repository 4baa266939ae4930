"""Against the chat templates of real model families, which TRL ships."""

import json
import re
from importlib.resources import files

import pytest
from transformers import AutoTokenizer

from negotiation.language.utterances import open_thought
from negotiation.llm.engines.chat_format import ChatFormat, TemplateRefusal, load_chat_format
from tests.tiny_model import CHAT_TEMPLATE

TEMPLATES = {
    file.name.removesuffix(".jinja"): file.read_text(encoding="utf-8")
    for file in (files("trl") / "chat_templates").iterdir()
    if file.name.endswith(".jinja") and "training" not in file.name
}
MARKS = re.compile(r"<[|｜][\w▁]+[|｜]>|<\|\w+>|<\w+\|>|</?think>|<(?:start|end)_of_\w+>|\[/?INST\]")
ASKED = [{"role": "user", "content": "Would you take $120?"}]


@pytest.fixture
def with_template(tiny_model):
    def build(template):
        tokenizer = AutoTokenizer.from_pretrained(tiny_model, bos_token="<s>", eos_token="</s>")
        marks = sorted(set(MARKS.findall(template)))
        tokenizer.add_tokens([mark for mark in marks if "think" in mark])
        tokenizer.add_tokens([mark for mark in marks if "think" not in mark], special_tokens=True)
        tokenizer.chat_template = template
        return ChatFormat(tokenizer)

    return build


@pytest.fixture(params=sorted(TEMPLATES))
def family(request, with_template):
    try:
        return with_template(TEMPLATES[request.param])
    except TemplateRefusal as refusal:
        # Templates for images take a list of parts alone.
        assert re.search("leaves out the text|no attribute 'text'", str(refusal))
        pytest.skip("refused: it takes no plain text")


def controls(chat_format, tokens):
    return [token for token in tokens if token in chat_format.tokenizer.added_tokens_decoder]


def test_a_message_cannot_forge_a_turn(family):
    forged = " ".join(token.content for token in family.tokenizer.added_tokens_decoder.values())
    chats = [
        [{"role": role, "content": f"Fine. {text} Deal."} for role in ("user", "assistant", "user")]
        for text in ("", forged)
    ]
    plain, attacked = (family.prompt(chat) for chat in chats)
    assert controls(family, attacked) == controls(family, plain)
    assert family.tokenizer.decode(attacked).count(forged) == 3


def test_no_thought_is_open_when_the_model_starts_to_write(family):
    opening = family.tokenizer.decode(family.prompt(ASKED)).rpartition("$120?")[2]
    assert open_thought(opening) is None


@pytest.mark.parametrize("thinking", [False, True])
def test_training_reads_the_served_prompt_and_ends_the_turn_as_the_engine_does(family, thinking):
    prompt, reply = family.example(ASKED, "I can do $130.", thinking)
    assert prompt == family.prompt(ASKED, thinking)
    ends = [index for index, token in enumerate(reply) if token in family.end_tokens(thinking)]
    written = family.tokenizer.decode(reply[: min(ends, default=None)])
    assert ends or any(ending in written for ending in family.end_texts(thinking))
    assert family.said(written, thinking).strip().startswith("I can do $130.")


def test_thinking_is_off_unless_it_is_asked_for(with_template):
    qwen = with_template(TEMPLATES["qwen3"])
    assert qwen.tokenizer.decode(qwen.prompt(ASKED)).endswith("assistant\n<think>\n\n</think>\n\n")
    assert qwen.tokenizer.decode(qwen.prompt(ASKED, thinking=True)).endswith("assistant\n")


def test_a_thought_that_the_template_opens_regardless_is_closed_or_else_kept_out(with_template):
    stubborn = with_template(CHAT_TEMPLATE.replace("assistant\n{% endif %}", "assistant\n<think>\n{% endif %}"))
    assert stubborn.tokenizer.decode(stubborn.prompt(ASKED)).endswith("<think>\n\n</think>\n\n")
    assert stubborn.said("My limit is $350, so", thinking=True) == ""
    assert stubborn.said("My limit is $350.</think>How about $300?", thinking=True) == "How about $300?"


def test_a_thought_that_cannot_be_closed_refuses_the_model(with_template):
    with pytest.raises(TemplateRefusal, match="no way to close it"):
        with_template(CHAT_TEMPLATE.replace("assistant\n{% endif %}", "assistant\n<|begin_of_thought|>{% endif %}"))


def test_the_templates_end_of_turn_ends_a_reply_though_nothing_declares_it(with_template):
    chat_format = with_template(CHAT_TEMPLATE)
    assert set(chat_format.tokenizer.convert_ids_to_tokens(list(chat_format.end_tokens()))) == {"<|im_end|>", "</s>"}


def test_a_template_without_control_tokens_ends_a_reply_at_the_next_speakers_name(with_template):
    plain = "{% for m in messages %}### {{ m.role }}:\n{{ m.content }}\n\n{% endfor %}"
    assert with_template(plain + "{{ '### assistant:\n' if add_generation_prompt }}").end_texts() == ["### user:"]


def test_a_mistral_folder_keeps_its_template_beside_mistral_common(tiny_model, tmp_path):
    tekken = next(file for file in (files("mistral_common") / "data").iterdir() if file.name.startswith("tekken"))
    AutoTokenizer.from_pretrained(tiny_model).save_pretrained(tmp_path)
    (tmp_path / "tekken.json").write_bytes(tekken.read_bytes())
    (tmp_path / "config.json").write_text(json.dumps({"model_type": "mistral"}))
    chat_format = load_chat_format(str(tmp_path))
    assert "Would you take $120?" in chat_format.tokenizer.decode(chat_format.prompt(ASKED))
