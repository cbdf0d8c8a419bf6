"""Answers four questions about kernpress on this machine's GPU, the most important first.

It exits with 1 if a check failed, and with 3 if none did but a question was left unanswered.
"""

import argparse
import signal
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import decoder
import emptied
import same_results
from driver import Gpu, first_gpu
from steps import Answer, Deadline, State, say


@dataclass
class Question:
    text: str
    weight: int
    """Its claim on the time that is left, beside the later questions'. What it does not use goes to them."""


QUESTIONS = {
    1: Question("Does a shrunk library compute the same results?", 10),
    2: Question("What does the driver return for an emptied fatbin?", 1),
    3: Question("Is the decoder right?", 4),
    4: Question("How fast is it, beside nvCOMP?", 5),
}


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="run", description=__doc__)
    parser.add_argument("--only", nargs="+", type=int, choices=QUESTIONS, help="the questions; default: all")
    parser.add_argument("--minutes", type=float, default=9, help="when to stop; default: 9")
    parser.add_argument("--megabytes", type=int, default=1000, help="the decoder's batches; default: 1000")
    parser.add_argument("--tune", action="store_true", help="also time other values of the decoder's options")
    return parser.parse_args()


def ask(number: int, gpu: Gpu | None, scratch: Path, deadline: Deadline, flags: argparse.Namespace) -> Answer:
    if number == 3:
        return decoder.is_right(scratch, flags.megabytes, deadline)
    if number == 4:
        return decoder.how_fast(gpu, scratch, flags.megabytes, flags.tune, deadline)
    if not gpu:
        return Answer(State.UNANSWERED, "not answered: there is no NVIDIA GPU")
    if number == 1:
        return same_results.answer(gpu, scratch, deadline)
    return emptied.answer(gpu, scratch, deadline)


def main() -> int:
    flags = parse_arguments()
    # Leaving by an exception removes the scratch directory, which holds gigabytes.
    signal.signal(signal.SIGTERM, lambda number, _frame: sys.exit(128 + number))
    end = Deadline(time.monotonic() + 60 * flags.minutes)
    gpu = first_gpu()
    say(str(gpu) if gpu else "There is no NVIDIA GPU.")

    numbers = sorted(set(flags.only or QUESTIONS))
    answers = {}
    with tempfile.TemporaryDirectory(prefix="kernpress-kit-") as scratch:
        for number in numbers:
            question = QUESTIONS[number]
            claims = sum(QUESTIONS[later].weight for later in numbers if later >= number)
            say(f"\n{number}. {question.text}")
            began = time.monotonic()
            answers[number] = ask(number, gpu, Path(scratch), end.share(question.weight / claims), flags)
            say(f"Answer {number}, after {time.monotonic() - began:.0f} s: {answers[number].text}")

    say("\nSummary")
    for number, answer in answers.items():
        say(f"{number}. {QUESTIONS[number].text}\n   {answer.text}")
    states = {answer.state for answer in answers.values()}
    if State.FAILED in states:
        return State.FAILED.value
    return State.UNANSWERED.value if State.UNANSWERED in states else State.YES.value


if __name__ == "__main__":
    sys.exit(main())
