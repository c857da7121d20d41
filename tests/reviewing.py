"""Made-up runs whose failures can, or cannot, be told from their words."""

import random

from chats import call, chat, reply, user


def parcel_runs(count, *, telling=True, verdicts=True, trials=1, seed=0):
    """A third of the tasks fail. With `telling`, those are the ones about parcels sent abroad."""
    chance, runs = random.Random(seed), []
    for number in range(count):
        task = number // trials
        fails = task % 3 == 0
        place = "abroad" if (fails if telling else chance.random() < 0.5) else "home"
        thing = chance.choice(["kettle", "lamp", "chair", "book", "radio"])
        runs.append(
            chat(
                user(f"Send my {thing} {place}, please."),
                call("send_parcel", '{"sent": true}', size="large" if fails and number % 2 else "small"),
                reply("It is on its way."),
                run_id=f"r{number}",
                task_id=f"t{task}",
                **({"success": not fails} if verdicts else {}),
            )
        )
    return runs
