"""How a question is put to a model that was trained to answer."""

from typing import Literal

Chat = Literal["turns", "continuation"]
_OF_THE_LAST_ANSWER = '{% if loop.last and message.role == "assistant" %}{{ eos_token }}{% endif %}'
TEMPLATES: dict[Chat, str] = {
    # As conversations are read: each turn under a line that names its speaker.
    "turns": (
        '{{ bos_token }}{% for message in messages %}{{ message.role + ":\\n" + message.content }}'
        '{% if add_generation_prompt or not loop.last %}{{ "\\n\\n" }}{% endif %}'
        + _OF_THE_LAST_ANSWER
        + "{% endfor %}"
        '{% if add_generation_prompt %}{{ "assistant:\\n" }}{% endif %}'
    ),
    # A prompt and its continuation run on, and the space between them belongs to the continuation.
    "continuation": (
        '{{ bos_token }}{% for message in messages %}{{ message.content.rstrip(" ") }}'
        + _OF_THE_LAST_ANSWER
        + "{% endfor %}"
    ),
}


def asking(chat: Chat, question: str) -> str:
    """Without the start marker."""
    import jinja2  # slow to import

    messages = [{"role": "user", "content": question}]
    return str(jinja2.Template(TEMPLATES[chat]).render(messages=messages, add_generation_prompt=True))
