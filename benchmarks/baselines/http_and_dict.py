"""What one would write in place of the HTTP door, with no disk. Usage: PORT."""

import math
import sys

from aiohttp import web

STEP = {n: math.log(p * 6) for n, p in enumerate([0.05, 0.15, 0.15, 0.15, 0.15, 0.35], 1)}
log_odds = {}


async def throw(request):
    thrown = await request.json()
    odds = log_odds[thrown["die"]] = log_odds.get(thrown["die"], 0.0) + STEP[thrown["face"]]
    return web.json_response({"die": thrown["die"], "log_odds": odds})


application = web.Application()
application.router.add_post("/v1/throws", throw)
port = int(sys.argv[1])
web.run_app(application, host="127.0.0.1", port=port, access_log=None, print=None)
