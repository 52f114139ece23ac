"""The most that the readers take, so that no file can exhaust the memory or the disk."""

RECORD_BYTES = 4 << 20
CONVERSATION_BYTES = 16 << 20  # Of its records together: each repeats the turns before it.
DOCUMENT_CHARACTERS = 8_000_000  # It is held in memory. War and Peace has 3 million.
NESTING = 64
COLUMNS = 4096
SHARED_STRINGS_BYTES = 256 << 20  # The text of a workbook, which is held in memory.
XML_PART_BYTES = 256 << 20  # Of a Word document, which is held in memory too. A thousand pages have about 30 million.

# A compressed file may always unpack to the first size, and beyond it to this many times its own.
UNPACKED_BYTES = 64 << 20
UNPACKED_RATIO = 200

TOO_LARGE = f"the row is larger than {RECORD_BYTES >> 20} MiB; split it into shorter examples"
TOO_TALKATIVE = f"the conversation makes more than {CONVERSATION_BYTES >> 20} MiB of examples; split it"
TOO_LONG = f"the document has more than {DOCUMENT_CHARACTERS:,} characters; split it into chapters"
TOO_DEEP = f"lists and objects are nested more than {NESTING} deep; flatten them"
TOO_WIDE = f"there are more than {COLUMNS:,} columns; keep the ones that are needed"
TOO_MANY_STRINGS = f"the workbook has more than {SHARED_STRINGS_BYTES >> 20} MiB of text; save it as CSV"
TOO_PACKED = f"it unpacks to more than {UNPACKED_RATIO} times its size; save it uncompressed, as JSONL or CSV"
DOCUMENT_TOO_PACKED = f"it unpacks to more than {UNPACKED_RATIO} times its size; split it into chapters"
TOO_MUCH_XML = f"the document has more than {XML_PART_BYTES >> 20} MiB of text and formatting; split it into chapters"


def unpacked_bytes(packed_bytes: int) -> int:
    return max(UNPACKED_BYTES, UNPACKED_RATIO * packed_bytes)
