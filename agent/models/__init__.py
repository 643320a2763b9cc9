"""The Model that graphs talk to. `choice` decides which one, and `client` sends it each request.

Hosted models    connect, exchange, and its parts: parameters, schema_dialects, streams,
                 failures, truncation
Embedded models  embedded, engine_client, prompt_cache
Their files      catalog, languages (which one a character gets), downloads, hub, convert
Their engine     engine (starts and finds it), engine_process (is it), engine_builds,
                 native_build, engine_speed
Search           embeddings, bert
"""
