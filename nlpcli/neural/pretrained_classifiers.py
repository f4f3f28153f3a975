"""Pretrained transformers as classifiers: unchanged, or fine-tuned."""

from typing import Annotated, Any

import msgspec
import torch
from torch import Tensor, nn

from nlpcli.classify.classes import Classes
from nlpcli.errors import ModelError, UsageError
from nlpcli.neural import pretrained
from nlpcli.neural.batches import PADDING
from nlpcli.neural.classifier_networks import ClassifierNetwork
from nlpcli.neural.classifier_training import Labelled, collect_classes, fit_classifier
from nlpcli.neural.classifiers import EncodedDocument, NeuralClassifier
from nlpcli.neural.corpora import read_raw_texts
from nlpcli.neural.devices import CPU
from nlpcli.neural.loop import split_dev_set
from nlpcli.neural.models import FINETUNED, NeuralModel, TrainedClassifier
from nlpcli.neural.settings import DEFAULT_SCHEDULE, FINETUNING, Schedule
from nlpcli.neural.weights import reshape_weights
from nlpcli.records.batch import Batch
from nlpcli.text.prep import Names, TextOptions
from nlpcli.text.subwords import Subwords
from nlpcli.text.window_tokenizer import WindowTokenizer

_LOADER = "AutoModelForSequenceClassification"
_UNKNOWN_TOKENS = ("[UNK]", "<unk>")
_MAX_LAYERS = 512


class _TransformerClassifier(ClassifierNetwork):
    def __init__(self, network: Any) -> None:
        super().__init__()
        self.transformer = network
        # A decoder such as GPT-2 locates each text's last token by the padding id, which may be unset.
        config = network.config
        if config.pad_token_id is None:
            config.pad_token_id = config.eos_token_id if isinstance(config.eos_token_id, int) else 0

    def compute_logits(self, ids: Tensor) -> Tensor:
        is_token = ids != PADDING
        filled = ids.where(is_token, self.transformer.config.pad_token_id)
        with pretrained.convert_errors("transformers cannot run the model"):
            logits: Tensor = self.transformer(input_ids=filled, attention_mask=is_token.long()).logits
        return logits


class _DocumentEncoder:
    def __init__(self, name: str, definition: str, window: int, fields: tuple[str, ...] = ()) -> None:
        self._fields = fields
        self.subwords = Subwords(definition)
        self._tokenizer = WindowTokenizer(name, window, subwords=self.subwords)
        self._unknown = set(map(self.subwords.get_token_id, _UNKNOWN_TOKENS))

    def encode_text(self, text: str) -> EncodedDocument:
        [tokens] = self._tokenizer.tokenize_texts([text])
        ids = tokens.ids
        parts = [
            self._tokenizer.add_special_tokens(ids[part]) for part in self._tokenizer.split_windows(tokens)
        ]
        # GPT-2 has no special tokens, so an empty text would have no input ids.
        return EncodedDocument(
            [part or self.subwords.encode_lists([" "])[0] for part in parts], len(set(ids) - self._unknown)
        )

    def __call__(self, batch: Batch, options: TextOptions) -> list[EncodedDocument]:
        return list(map(self.encode_text, read_raw_texts(batch, options, self._fields)))


def _serialize_tokenizer(loaded: pretrained.LoadedNetwork) -> str:
    if not hasattr(loaded.tokenizer, "backend_tokenizer"):
        raise ModelError(
            f"{loaded.name}: its tokenizer has no form as a tokenizer.json, which a classifier needs"
        )
    definition = msgspec.json.decode(loaded.tokenizer.backend_tokenizer.to_str())
    # Special tokens without an embedding are removed, so that they are tokenized as ordinary text.
    embedding_count = loaded.network.get_input_embeddings().num_embeddings
    definition["added_tokens"] = [
        token for token in definition["added_tokens"] if token["id"] < embedding_count
    ]
    vocabulary = definition["model"]["vocab"]
    definition["model"]["vocab"] = (
        {token: token_id for token, token_id in vocabulary.items() if token_id < embedding_count}
        if isinstance(vocabulary, dict)
        else vocabulary[:embedding_count]
    )
    return msgspec.json.encode(definition).decode()


def load_classifier(model: NeuralModel | str, device: torch.device) -> NeuralClassifier:
    """Load the fine-tuned `model`, or the pretrained classifier of that name, on `device`."""
    if not isinstance(model, str):
        return _load_finetuned(model, device)
    config = pretrained.load_config(model)
    loaded = pretrained.load_network(model, _LOADER, config, "classify until finetune has trained it")
    classes = Classes(label for _, label in sorted(config.id2label.items()))
    if (
        config.problem_type not in (None, "single_label_classification")
        or not 2 <= len(classes) == config.num_labels
    ):
        raise ModelError(f"{model}: the model does not choose one of several distinct labels")
    reader = _DocumentEncoder(model, _serialize_tokenizer(loaded), loaded.window)
    return NeuralClassifier(_TransformerClassifier(loaded.network).to(device).eval(), classes, reader)


def _load_finetuned(model: NeuralModel, device: torch.device) -> NeuralClassifier:
    library = pretrained.import_transformers()
    with pretrained.convert_errors(f"{model.name}: transformers cannot build the model"):
        config = library.AutoConfig.for_model(**model.get_setting("config", dict[str, Any]))
        if config.num_labels != len(model.labels) or config.num_hidden_layers > _MAX_LAYERS:
            raise model.create_corruption_error("its config does not match its tables")
        network_class = library.MODEL_FOR_SEQUENCE_CLASSIFICATION_MAPPING[type(config)]
        weights = reshape_weights(model, lambda: _TransformerClassifier(network_class(config)))
        state_dict = {name.removeprefix("transformer."): weight for name, weight in weights.items()}
        network = network_class.from_pretrained(
            None, config=config, state_dict=state_dict, dtype=torch.float32
        )
    window = model.get_setting("window", Annotated[int, msgspec.Meta(ge=1)])
    fields = model.get_setting("fields", tuple[str, ...]) if "fields" in model.settings else ()
    reader = _DocumentEncoder(model.name, model.tokenizer or "", window, fields)
    if len(reader.subwords.vocabulary) > network.get_input_embeddings().num_embeddings:
        raise model.create_corruption_error("its tokenizer has more tokens than its weights")
    return NeuralClassifier(_TransformerClassifier(network).to(device).eval(), Classes(model.labels), reader)


def finetune(
    records: Labelled[str],
    base: str,
    freeze: int = 0,
    schedule: Schedule = DEFAULT_SCHEDULE,
    dev: Labelled[str] | None = None,
    device: torch.device = CPU,
    window: int | None = None,
    field: Names | None = None,
) -> NeuralModel:
    """Fine-tune the pretrained model `base` on `records` of a text and a label, by `schedule`, on `device`.

    If `freeze` is positive, the embeddings and that many of the lowest layers are frozen. `dev` selects the
    best epoch, and `window` limits the input tokens. `field` is the source of the texts: the model stores it
    and reads it by default.
    """
    classes = collect_classes(records, dev)
    config = pretrained.load_config(base)
    config.id2label, config.label2id = dict(enumerate(classes.names)), dict(classes.indices)
    config.problem_type = None
    torch.manual_seed(schedule.seed)
    loaded = pretrained.load_network(base, _LOADER, config, None)
    if window and window > loaded.window:
        raise UsageError(f"`window={window}`: {base} reads at most {loaded.window} tokens")
    _freeze_layers(loaded, freeze)
    network, definition = _TransformerClassifier(loaded.network).to(device), _serialize_tokenizer(loaded)
    base_config = loaded.network.config.to_dict()
    settings = {
        "base": base,
        "freeze": freeze,
        "window": window or loaded.window,
        "config": {name: value for name, value in base_config.items() if not name.startswith("_")},
    }
    if fields := TextOptions(field=field).fields:
        settings["fields"] = list(fields)
    model = TrainedClassifier(FINETUNED, settings, {}, labels=classes.labels, tokenizer=definition)
    encode_document = _DocumentEncoder(base, definition, window or loaded.window).encode_text
    return fit_classifier(
        model, network, encode_document, *split_dev_set(records, dev, schedule), FINETUNING, schedule
    )


def _freeze_layers(loaded: pretrained.LoadedNetwork, count: int) -> None:
    if not count:
        return
    base_model, layers = loaded.network.base_model, loaded.network.config.num_hidden_layers
    stacks = (
        part for part in base_model.modules() if isinstance(part, nn.ModuleList) and len(part) == layers
    )
    stack = next(stacks, None)
    if stack is None:
        raise UsageError(f"`freeze`: the layers of {loaded.name} have no weights of their own")
    if count > layers:
        raise UsageError(f"`freeze={count}`: {loaded.name} has {layers} layers")
    # Weights are listed in the order of their use, so those before the stack are the embeddings.
    last = list(stack[count - 1].parameters())[-1]
    for weight in base_model.parameters():
        weight.requires_grad_(False)
        if weight is last:
            break
