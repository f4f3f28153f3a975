"""Selects the prompt: the prefix that an embedding model expects before a query or a document."""

import os
import re
from typing import Literal

from nlpcli.embeddings.sentence_config import PoolingConfig
from nlpcli.errors import UsageError, format_list
from nlpcli.transformer import hub

Role = Literal["query", "document"] | None
"""A text's side in a search. None is for symmetric uses, such as classification."""

# E5 models are trained with these prefixes, which only their model cards state.
_E5_PROMPTS = {"query": "query: ", "passage": "passage: "}
_E5_NAME = re.compile(r"[/-]e5-(small|base|large)(-v2|-unsupervised)?(/snapshots/\w+)?$", re.IGNORECASE)
_DOCUMENT_PROMPT_NAMES = ("document", "passage", "corpus")


class Prompts:
    """The prompts of the model `name`, from `config` or from the model's family."""

    def __init__(self, name: str, config: PoolingConfig) -> None:
        self._name = name
        self._prompts, default_name = config.prompts, config.default_prompt_name
        self.implicit_prompts: list[str] = []
        """Prompts that no configuration declares, so that users may have put them in their texts."""
        if not any(self._prompts.values()) and _E5_NAME.search(
            hub.resolve_repository(name) or os.path.abspath(name)
        ):
            self._prompts, default_name = _E5_PROMPTS, "query"
            self.implicit_prompts = list(_E5_PROMPTS.values())
        default = self._prompts.get(default_name or "", "")
        query = self._prompts.get("query", "")
        document = next(filter(None, map(self._prompts.get, _DOCUMENT_PROMPT_NAMES)), "")
        if not query and not document:
            query = document = default
        self.by_role: dict[Role, str] = {None: default, "query": query, "document": document}

    def get_named_prompt(self, prompt_name: str) -> str:
        """Return the prompt `prompt_name`. `query` and `document` exist for every model that has prompts."""
        prompts = dict(self._prompts)
        if any(prompts.values()):
            prompts = {"query": "", **prompts, "document": self.by_role["document"]}
        if prompt_name not in prompts:
            raise UsageError(
                f"`prompt_name`: {self._name} has no prompt {prompt_name} "
                f"(has: {format_list(prompts) or 'none'}); pass the text with `prompt`"
            )
        return prompts[prompt_name]
