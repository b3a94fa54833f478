"""The pipeline base class and the prediction code that evaluation shares with it."""

import transformers  # noqa: F401  (see the import hook in `hf_absa`)
