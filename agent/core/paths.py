"""Where agentsm keeps its files."""

from pathlib import Path

import platformdirs


def config_file() -> Path:
    return platformdirs.user_config_path("agentsm") / "config.toml"


def cache_folder() -> Path:
    return platformdirs.user_cache_path("agentsm")


def store_file() -> Path:
    return platformdirs.user_data_path("agentsm") / "store.sqlite3"
