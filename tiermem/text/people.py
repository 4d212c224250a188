"""Whom a text is about, besides its speaker."""

import re

from tiermem.text.terms import fold

# Each relation with the words for it. Longer words come first where one holds another.
_RELATIONS = {
    "grandmother": "grandmother|grandma|granny|奶奶|外婆|姥姥|祖母",
    "grandfather": "grandfather|grandpa|grandad|爷爷|外公|姥爷|祖父",
    "grandchild": "grand(?:son|daughter|child|children|kid)|外?孙[子女]|外孙",
    "in-law": r"\w+-in-law|婆婆|公公|岳[父母]|丈母娘|女婿|儿媳|嫂子|姐夫",
    "cousin": "cousin|[表堂][哥姐弟妹]",
    "aunt or uncle": "aunt|auntie|uncle|阿姨|姨妈|[小大]姨|姑[姑妈]|叔叔|舅[舅妈]|伯[伯父]",
    "niece or nephew": "niece|nephew|侄[子女]|外甥",
    "mother": "mother|mom|mum|母亲|妈",
    "father": "father|dad|父亲|爸",
    "partner": "wife|husband|partner|spouse|girlfriend|boyfriend|fianc[eé]e?"
    "|老[婆公伴]|妻子|丈夫|爱人|太太|媳妇|[男女]朋?友|对象(?=[是在叫的])",
    "daughter": "daughter|女儿|闺女",
    "son": "son|儿子",
    "sister": "sister|姐|妹",
    "brother": "brother|哥|弟",
    "friend": "friend|朋友|闺蜜",
    "colleague": "colleague|coworker|teammate|同事|同学",
    "boss": "boss|manager|supervisor|老板|领导|上司|导师",
    "neighbour": "neighbou?r|roommate|flatmate|landlord|邻居|室友|房东",
    "dog": "dog|puppy|狗",
    "cat": "cat|kitten|猫",
}
_ANY = "|".join(f"({words})" for words in _RELATIONS.values())


def relations(text: str) -> set[str]:
    """Such as "mother", whether the text says mum or 妈妈."""
    names, pattern = list(_RELATIONS), rf"(?<![a-z])(?:{_ANY})s?(?![a-z])"
    spaced = re.sub(r"([a-z]+)", r" \1 ", fold(text)).replace(" - in - ", "-in-")
    return {names[(match.lastindex or 1) - 1] for match in re.finditer(pattern, spaced)}
