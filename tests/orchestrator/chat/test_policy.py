import pytest

from luduan.chat.policy import Intent, intent_of

MESSAGES = {
    Intent.GO_ON: ["go on", "Run it!", "运行呀", "没反应", "please continue", "??", "怎么没反应啊"],
    Intent.GREETING: ["Hi there", "你好！"],
    Intent.THANKS: ["ok, thanks", "谢谢你"],
    Intent.HELP: ["What can you do?"],
    Intent.EVIDENCE: ["why?", "证据呢"],
    Intent.QUIT: ["bye", "退出"],
    Intent.DEFINITION: ["What is a mutex?", "what does RC4 stand for", "什么是互斥体？"],
    Intent.QUESTION: [
        "What is the mutex?",
        "What is a URL that it uses?",
        "什么是该程序的密钥",
        "hi, what is the port?",
        "Which command does it run?",
        "运行了什么命令",
    ],
}


@pytest.mark.parametrize(
    ("text", "intent"), [(text, intent) for intent, texts in MESSAGES.items() for text in texts]
)
def test_rules_decide_what_a_message_wants(text, intent):
    assert intent_of(text) is intent
