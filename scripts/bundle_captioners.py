"""Make the bundled captioners: `python -m scripts.bundle_captioners`.

Each is trained by cross-entropy and then with the CIDEr reward, as in benchmarks/ablation.py.
"""

from benchmarks.ablation import trained
from benchmarks.common import parser
from densecap.models.modelfile import BUNDLED, read_model

if __name__ == "__main__":
    flags = parser(__doc__).parse_args()
    for name in ("lstm-t-frame", "lstm-t-flow", "vit-lstm"):
        read_model(trained(flags, name, "cider")).halved().write(BUNDLED / f"{name}.safetensors")
