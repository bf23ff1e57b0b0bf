"""The Sources page: ask about some documents, and see which sentences the answer rests on."""
