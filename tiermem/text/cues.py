"""Turns of phrase that tell what a sentence is doing, in English and Chinese.

Most are inputs to fitted models, and decide nothing alone.
"""

import re
from functools import cache

from tiermem.text.terms import fold, simplified

_CUES = {
    "standing": r"\b(?:always|never|from now on|going forward|every time|whenever|by default|ever"
    r"|in (?:the )?future)\b|以后|今后|一律|永远|每次|总是|都要|都用|统一|默认|禁止|千万",
    "general": r"\b(?:every\w*|any(?:thing)?|only|must|cannot|forbidden|ha(?:s|ve) to|owns"
    r"|goes through|in (?:this|our) (?:repo\w*|app|project))\b|都|只[能用打]|得|不能|不做|别",
    "one_off": r"\b(?:for now|this time|just this|this once|right now|for the moment|today|in this "
    r"(?:pr|file|function|one|case))\b|这次|暂时|今天|先别|先不|刚才",
    "liking": r"\b(?:prefer|like|love|hate|dislike|enjoy|avoid|refuse|aversion|can't stand|fan of"
    r"|favou?rite|no interest)|喜欢|讨厌|不爱|爱吃|不吃|习惯|偏好|受不了",
    "safety": r"allerg|intoleran|diabet|asthma|pregnan|epilep|coeliac|celiac|medication|wheelchair"
    r"|vegan|vegetarian|halal|kosher|过敏|糖尿病|高血压|哮喘|怀孕|忌口|吃素|不能吃|痛风",
    "change": r"\b(?:now|no longer|any ?more|instead|mov(?:e|ed|ing)|chang(?:e|ed)|swap\w*"
    r"|switch\w*|updated|renamed|replac\w+|migrat(?:e|ed)|dropp?(?:ed)?|ditch\w*|scrap\w*|rip"
    r"|rid of|was wrong|quit|stopped|gone off|from now on"
    r"|cancel+ed|postponed|pushed|resched\w+|after all|these days|back to|gave up|left|new|actually"
    r"|increased|raised|extended|reduced|bumped)\b"
    r"|现在|如今|不再|[改换搬迁变调挪][成为到用了去回家时完]|取消|推迟|提前|不用|戒了|辞|离职|跳槽|新|算了",
    "addition": r"\b(?:also|too|as well|another|second|besides|plus)\b|也|还有|另外|又",
    "negation": r"\b(?:not|no|never|without)\b|n't|[不没别]",
    "everywhere": r"\b(?:(?:every|all|any)(?: of)?(?: my| our| the)?(?: other)? (?:projects?|repos?"
    r"|repositor\w+|codebases?)|everywhere|globally|across (?:projects|repos|the board)"
    r"|(?:whatever|whichever|no matter (?:the|which|what)) (?:project|repo))"
    r"|(?:所有|每个|任何|全部|哪个)的?(?:项目|仓库|工程)|全局",
    "here": r"\b(?:(?:in|for|on|of) )?this (?:repo|repository|project|codebase|service|app"
    r"|package)\b|\bhere\b|(?:这个?|本|该)(?:项目|仓库|工程|服务|库)|这里",
    "manner": r"\b(?:answers?|repl(?:y|ies)|respond|apolog\w+|explanations?|call me|talk to me"
    r"|i (?:\w+ )?want you to)\b|回答|回复|解释|叫我|跟我说|道歉",
    "advice": r"\b(?:recommend|suggest|ideas?|advice|tips|should i|best way|what (?:are|is) (?:some"
    r"|a good)"
    r"|how (?:can|should|do) i|looking for|help me (?:find|choose|pick|plan))|推荐|建议|什么好"
    r"|怎么办|安排",
    "looks_back": r"\b(?:did (?:i|we|you)|have (?:i|we)|i (?:said|told|mentioned)|you (?:said"
    r"|recommended"
    r"|suggested)|last time|earlier|again|remind me|remember|what was|we (?:use|decided))"
    r"|上次|之前|来着|记得|说过|提过|又",
    "failure": r"error|exception|traceback|failed|failing|refused|panic|timed? ?out|denied|报错"
    r"|异常|失败",
    "pronoun": r"\b(?:she|her|he|him|his)\b|(?<!其)[他她](?!们)",
    "leans_back": r"^\W*(?:so|and|but|instead|always)\b|\b(?:it|that|them|one|instead|she|he|her"
    r"|his)\b|^(?:所以|改|换)|[它她他那]",
    "open": r"\b(?:still (?:need|have to|open|to do|fail\w*)|to-?do|next (?:up|step|time)|tomorrow"
    r"|later"
    r"|remaining|left to|not yet|pending|follow[- ]up)\b|还没|还差|还需|待办|下次|明天|下一步|剩下"
    r"|尚未",
    "decided": r"\b(?:decid\w+|go(?:ing)? with|let's use|chose|settled|we'll use|switch\w* to"
    r"|agreed|from now on|always|never)\b|决定|就用|改用|定了|选了|采用|以后|一律",
}
_REQUESTS = (
    # Not "remember that bug we fixed", which points back at something.
    r"(?:(?:please|also|and|ok|oh),? )*(?:remember(?: this)?[:：]|(?:remember|don't forget) that"
    r"(?! (?!(?:if|when|now|today|tomorrow|yesterday) )\w+ (?:we|i|you|they|when|where|from)\b),?"
    r"|(?:remember|don't forget),?(?= (?:i|my|we|our)\b))\s*(.+)",
    r"(.+?)[,，;；] ?(?:please |so )?remember (?:that|this)\W*$",
    r"(.+?)[,，;； ] ?(?:这个|这点)?[你请]?要?记住\W*$",
    r"(?:请|帮我|麻烦|你要|要|你)*(?:记住(?![了没]|[这那]一?[点个些]|密码功能)|记一下)"
    r"[:：,，!！ ]*(.+)",
    r"(?:对了|还有|另外)?[,， ]*(?:千万|可)?(?:别|不要)忘[了记][:：,， ]*(我.+)",
)
NAMES = tuple(_CUES)


@cache
def pattern(cue: str) -> re.Pattern[str]:
    return re.compile(_CUES[cue], re.ASCII)


def has(cue: str, text: str) -> bool:
    return pattern(cue).search(fold(text)) is not None


def to_remember(sentence: str) -> str | None:
    """What "Remember that …" or 记住… asks to have kept, in the sentence's own characters."""
    plain = simplified(sentence)
    plain = plain if len(plain) == len(sentence) else sentence
    for request in _REQUESTS:
        if match := re.match(request, plain, re.IGNORECASE):
            return sentence[match.start(1) : match.end(1)].strip()
    return None
