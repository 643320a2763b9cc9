"""The machines over HTTP and MCP. Both hand their requests to `pool`, which runs them in threads.

HTTP  serving (the port), app, guard (who may call), routes (one for each machine), game_routes
MCP   mcp
A user's workflow has case_routes and case_tools, which share case_forms. They use no pool.
"""
