"""What a device does, in Python. Devices are held to it, and every reported rate comes from it."""

from phiq.core.reference.evaluator import Answers as Answers
from phiq.core.reference.evaluator import Evaluator as Evaluator
from phiq.core.reference.evaluator import alarms as alarms
from phiq.core.reference.evaluator import answer as answer
from phiq.core.reference.evaluator import decide as decide
from phiq.core.reference.evaluator import decisions as decisions
from phiq.core.reference.evaluator import intervals as intervals
from phiq.core.reference.evaluator import quantize as quantize
from phiq.core.reference.evaluator import scores as scores
from phiq.core.reference.evaluator import sent as sent
from phiq.core.reference.evaluator import strangest as strangest
from phiq.core.reference.evaluator import summary as summary
