"""The message formats of model providers. `convert` reads and writes all of them.

The log holds OpenAI chat messages whose parts are as they came. Only tool calls and their results
are rearranged when they are read.
"""
