"""Putting every embedder's cosines on one scale.

Models differ widely: one scores unrelated texts 0.55, another 0.05. Each is measured once, on the
pairs below, and cosines are then read as 0 for unrelated texts and 1 for a question and its answer.
"""

from typing import NamedTuple

import numpy as np

from tiermem.index.embedders import Embedder
from tiermem.index.vectors import Vectors
from tiermem.records import new_id

_PAIRS = (
    ("Where does my aunt keep her bicycle?", "My aunt keeps her bicycle in the garden shed."),
    ("Which day is the piano lesson?", "The piano lesson was moved to Thursday afternoon."),
    ("Why did the nightly build fail?", "The nightly build failed because a disk filled up."),
    ("What does the neighbour's dog eat?", "Next door's dog is only fed salmon and rice."),
    ("How much was the hotel in Oslo?", "We paid 140 euros a night for the Oslo hotel."),
    ("Who repaired the leaking roof?", "A builder from the village fixed the roof in autumn."),
    ("外婆最喜欢什么花？", "外婆最喜欢院子里的桂花。"),
    ("合同什么时候到期？", "这份租房合同明年三月底到期。"),
    ("孩子的游泳教练是谁？", "孩子跟着陈教练学游泳已经半年了。"),
    ("仓库里还剩多少纸箱？", "仓库里的纸箱只剩下两百个。"),
    ("他为什么戒了咖啡？", "他因为晚上失眠，所以不再喝咖啡了。"),
    ("这次考试考了哪些内容？", "期末考试考的是微积分和概率。"),
)
_LEAST_SPREAD = 0.1


class Calibration(NamedTuple):
    model: str
    probe: list[float]  # one text's vector; it shows when another model answers to the same name
    unrelated: float
    related: float
    generation: str  # differs for each set of stored vectors

    def scaled(self, cosines: Vectors) -> Vectors:
        return (cosines - self.unrelated) / (self.related - self.unrelated)

    def fits(self, model: str, embedder: Embedder) -> bool:
        if model != self.model:
            return False
        probe = embedder.embed([_PAIRS[0][0]])[0]
        return len(probe) == len(self.probe) and float(probe @ np.array(self.probe)) > 0.99


def calibrate(model: str, embedder: Embedder) -> Calibration:
    vectors = embedder.embed([text for pair in _PAIRS for text in pair])
    cosines = vectors[::2] @ vectors[1::2].T
    unrelated = float(cosines[~np.eye(len(_PAIRS), dtype=bool)].mean())
    related = max(float(cosines.diagonal().mean()), unrelated + _LEAST_SPREAD)
    return Calibration(model, vectors[0].round(5).tolist(), unrelated, related, new_id())
