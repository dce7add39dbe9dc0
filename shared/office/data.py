"""Sample data for a small stationery shop. All of it is invented."""

# id, customer, items, total in euro cents, status
ORDERS = (
    ("A1001", "kim", "2 boxes of pens", 900, "shipped"),
    ("A1002", "omar", "3 notepads", 1005, "packing"),
    ("A1003", "kim", "1 bottle of ink", 1990, "delivered"),
)

WEATHER = {"Oslo": "4 C, rain", "Lisbon": "19 C, sun", "Cairo": "31 C, sun"}

POLICIES = {
    "returns": "Unused goods can be returned within 30 days.",
    "shipping": "Shipping is free from 50 EUR, and 4.90 EUR below that.",
    "warranty": "Pens and machines have a two-year warranty.",
}
