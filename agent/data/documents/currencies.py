"""Patterns for the ways in which a currency is written beside an amount."""

SIGNS = "$¢£¥฿\u20a0-\u20c0"  # for a character class
CURRENCY = (
    rf"(?:[{SIGNS}]|(?<![^\W\d])(?:USD|EUR|GBP|CHF|CAD|AUD|NZD|SEK|NOK|DKK|PLN|CZK|RON|BRL|MXN"
    r"|INR|ZAR|CNY|SGD|HKD|MYR|RM|Rs\.?|Rp\.?|Fr\.?|kr\.?|zł|Kč|Ft|lei)(?![^\W\d]))"
)
