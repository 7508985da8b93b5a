"""The GGUF file of a model, and Ollama's Modelfile for it."""

from pathlib import Path

import gguf

from lmlab.configs.errors import UserError
from lmlab.tokenizer.chat import TEMPLATES, asking

from ..causal.edits import scores_as_tuned
from ..causal.model import CausalModel, architecture
from ..corpus.private import MODELFILE_MARK
from .vocabulary import require_exact, write_vocabulary

_GELUS = ("gelu", "gelu_new", "gelu_pytorch_tanh", "gelu_fast")  # they differ by no more than llama.cpp's own rounding


def require_same_in_llama_cpp(model: CausalModel) -> None:
    network = model.network
    if not scores_as_tuned(network):
        raise UserError(f"Only a plain GPT-2 is exported, and this {architecture(network)} computes something else.")
    if (activation := network.config.activation_function) not in _GELUS:
        raise UserError(f"llama.cpp's GPT-2 always uses gelu, and this model uses {activation}. Train with gelu.")
    require_exact(model.tokenizer)


def write_gguf(model: CausalModel, path: Path, name: str) -> None:
    """In float32."""
    config, writer = model.network.config, gguf.GGUFWriter(path, "gpt2")
    writer.add_name(name)
    writer.add_file_type(gguf.LlamaFileType.ALL_F32)
    writer.add_block_count(config.n_layer)
    writer.add_context_length(model.window)
    writer.add_embedding_length(config.n_embd)
    writer.add_feed_forward_length(config.n_inner or 4 * config.n_embd)
    writer.add_head_count(config.n_head)
    writer.add_layer_norm_eps(config.layer_norm_epsilon)
    writer.add_sampling_temp(model.sampling.temperature)
    writer.add_sampling_top_k(model.sampling.top_k or 0)
    writer.add_sampling_top_p(model.sampling.top_p)
    writer.add_sampling_min_p(0.0)
    write_vocabulary(writer, model.tokenizer, config.vocab_size)
    if chat := model.tokenizer.chat:
        writer.add_chat_template(TEMPLATES[chat])
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.GPT2, config.n_layer)
    for key, weight in model.network.named_parameters():  # a tied output layer is not among them
        array = weight.detach().numpy()
        array = array[: model.window] if ".wpe." in key else array
        is_conv1d = ".h." in key and array.ndim == 2  # which stores (inputs, outputs)
        writer.add_tensor(str(names.get_name(key, (".weight", ".bias"))), array.T.copy() if is_conv1d else array)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def modelfile(model: CausalModel, gguf_name: str) -> str:
    temperature, top_k, top_p = model.sampling
    template = asking(model.tokenizer.chat, "{{ .Prompt }}") if model.tokenizer.chat else "{{ .Prompt }}"
    values = {"temperature": temperature, "top_k": top_k or 0, "top_p": top_p, "repeat_penalty": 1}
    values |= {"num_ctx": model.window, "num_predict": model.window}
    lines = [f'FROM "./{gguf_name}"', f'TEMPLATE """{template}"""', *(f"PARAMETER {k} {v}" for k, v in values.items())]
    return "\n".join([*lines, MODELFILE_MARK, ""])
