import re

from hf_absa.models.mt_cpl.prompts import CHAINS
from methods.lm_sodp import save_tiny_t5

# The direct prompt, which a tiny model can learn. `test_mt_cpl.py` tests the chains.
SETTINGS = {"chains": [], "answer_lengths": [2, 2]}
STEPS = 200
LEARNING_RATE = 5e-3


def backbone(encoder):
    """Return the directory of a tiny T5 whose vocabulary includes the words of the prompts."""
    words = re.findall(r"\w\w+", f"{CHAINS} The sentence What sentiment towards positive negative Weak Our An")
    return encoder / "flan" if (encoder / "flan").is_dir() else save_tiny_t5(encoder / "flan", words)
