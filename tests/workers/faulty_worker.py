"""`agent-reach worker`, with a pipeline that has faults: some run ids make it raise or die.

Each try at such a run adds a line to `tries`. A file named `fixed` ends the faults.
"""

import os
import signal
import sys
from pathlib import Path

from agent_reach.cli.main import main
from agent_reach.ingest.pipeline import Pipeline

folder, sound = Path(sys.argv[1]), Pipeline.ingest_batch


def ingest_batch(self, items):
    for run_id in {item.run_id for item in items} & {"raises", "dies"}:
        if not (folder / "fixed").exists():
            with (folder / "tries").open("a") as tries:
                print(run_id, file=tries)
            if run_id == "dies":
                os.kill(os.getpid(), signal.SIGKILL)
            raise ZeroDivisionError("a fault in the pipeline")
    return sound(self, items)


Pipeline.ingest_batch = ingest_batch
main(["worker", *sys.argv[2:]])
