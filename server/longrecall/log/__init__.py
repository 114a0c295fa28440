"""The log is the truth: messages, their passages and vectors, and the work still to be done.

`Log` hands out connections. The other modules are functions of a connection, one to a subject.
"""

from longrecall.log.database import Log
from longrecall.log.open import open_log

__all__ = ["Log", "open_log"]
