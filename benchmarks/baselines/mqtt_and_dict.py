"""What one would write in place of the worker. Usage: PORT COUNT. Prints the seconds it took."""

import asyncio
import json
import math
import sys
import time

import aiomqtt

STEP = {face: math.log(p * 6) for face, p in enumerate([0.05, 0.15, 0.15, 0.15, 0.15, 0.35], 1)}
START, LOWER, UPPER = math.log(1 / 99), math.log(1 / 9999), math.log(199)


async def main(port, count):
    log_odds, decided = {}, set()
    async with aiomqtt.Client("127.0.0.1", port, identifier="peer", clean_session=False) as client:
        began = time.perf_counter()
        async for message in client.messages:
            throw = json.loads(message.payload)
            die = throw["die"]
            if die not in decided:
                odds = log_odds[die] = log_odds.get(die, START) + STEP[throw["face"]]
                if not LOWER < odds < UPPER:
                    decided.add(die)
                    verdict = json.dumps({"die": die, "loaded": odds > 0})
                    await client.publish(f"decisions/{die}", verdict, qos=1, retain=True)
            count -= 1
            if not count:
                print(time.perf_counter() - began)
                return


asyncio.run(main(*map(int, sys.argv[1:])))
