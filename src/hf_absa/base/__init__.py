"""Base classes of the methods' configs, models and processors."""

import transformers  # noqa: F401  (see the import hook in `hf_absa`)
