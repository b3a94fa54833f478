"""The reserved names in a report's tables."""

from hf_absa.schema import GENERAL_TOPIC

NO_ASPECT = "(no named aspect)"
NO_TOPIC = "(no topic)"
#: The groups that are listed apart from the ranking, in display order.
UNRANKED_GROUPS = (GENERAL_TOPIC, NO_TOPIC, NO_ASPECT)
#: The union of all groups.
ANY_ASPECT = "(any aspect)"
#: The group that the report excludes.
IGNORED = "(ignore)"

#: In place of a polarity, it selects the tuples whose `kind` is `request`. They also count under their polarity.
REQUEST = "request"
RANKED_POLARITIES = ("negative", "positive")
#: The number of ranked groups that the page lists, with trends, quotes and rating effects.
LISTED_COUNTS = {"negative": 50, "positive": 20, REQUEST: 20}
#: The number of them on the slide, in the terminal, and in the expanded part of a list.
NUM_HEADLINE_GROUPS = 10

STATUSES = ("blank", "other language", "other script", "no opinion", "with an opinion")
BLANK, OTHER_LANGUAGE, OTHER_SCRIPT, NO_OPINION, WITH_OPINION = STATUSES
#: The statuses of the rows in the denominator of a share.
ANALYZED_STATUSES = (NO_OPINION, WITH_OPINION)
NO_LANGUAGE = "(undetected)"
NO_VALUE, OTHER_VALUES = "(blank)", "(all others)"
