"""The conversation logs that coding agents keep: the audit and the guard both read them."""
