from pathlib import Path

OWN_DATA = Path(__file__).with_name("data")
