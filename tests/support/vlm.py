"""A VLM that costs nothing to run."""

import torch
import transformers

from densecap.captioners.vocabulary import DEFAULT_VLM
from densecap.models import hub


def write_vlm(folder):
    """A member of the family with other sizes and random weights, in a folder."""
    real = hub.fetch(DEFAULT_VLM)
    config = transformers.AutoConfig.from_pretrained(real)
    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 2}
    config.vision_config.update(sizes | {"num_attention_heads": 2, "image_size": 128})
    config.text_config.update(sizes | {"num_attention_heads": 4, "num_key_value_heads": 2})
    config.text_config.update({"head_dim": 4, "initializer_range": 0.5})
    torch.manual_seed(0)
    transformers.AutoModelForImageTextToText.from_config(config).save_pretrained(folder)
    processor = transformers.AutoProcessor.from_pretrained(real, image_seq_len=4)
    processor.image_processor.max_image_size = {"longest_edge": 128}
    processor.save_pretrained(folder)
    return str(folder)
