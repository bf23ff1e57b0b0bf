"""Sizes past which input is refused, chosen to lie above what people really bring."""

MAX_FILE_BYTES = 200 * 2**20
MAX_UNPACKED_BYTES = 2**30
MAX_ARRAYS = 10_000

# The largest phone photos are 16,320 × 12,240, just under 200 megapixels.
MAX_PIXELS = 210_000_000
# Larger pictures are halved in width and height. Phone panoramas, at 63 megapixels, are not.
MAX_FULL_SIZE_PIXELS = 70_000_000
# A processor that scales the short side up would need gigabytes for a thinner strip.
MAX_ASPECT = 100

MAX_DECK_EXAMPLES = 30

MAX_TOKENS = 2048
MAX_TEXT_CHARACTERS = 100_000
# About 250,000 tokens. A model's own context, or memory, is usually the lower limit on documents.
MAX_DOCUMENT_CHARACTERS = 1_000_000
# Each zero-shot label is another pass of the model in every rerun.
MAX_LABELS = 100

# A spreadsheet holds 1,048,576 rows.
MAX_TABLE_LINES = 2_000_000
MAX_TABLE_CELLS = 20_000_000
MAX_SERIES_STEPS = 2_000_000
