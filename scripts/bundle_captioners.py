"""Make the bundled captioners: `python -m scripts.bundle_captioners [NAME...]`.

The LSTMs are trained as in benchmarks/ablation.py, and the adapter as in benchmarks/adapter.py.
"""

from benchmarks import ablation, adapter
from benchmarks.common import parser
from densecap.models.modelfile import BUNDLED, read_model

NAMES = ["vlm-adapted", "lstm-t-frame", "lstm-t-flow", "vit-lstm"]

if __name__ == "__main__":
    arguments = parser(__doc__)
    arguments.add_argument("names", nargs="*", default=NAMES)
    arguments.add_argument("--precision", default="auto")
    flags = arguments.parse_args()
    for name in flags.names:
        is_adapter = name == "vlm-adapted"
        path = adapter.trained(flags) if is_adapter else ablation.trained(flags, name, "cider")
        read_model(path).halved().write(BUNDLED / f"{name}.safetensors")
