"""Calls the language model that the operator has named, if there is one."""
