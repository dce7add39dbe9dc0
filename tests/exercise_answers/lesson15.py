import unicodedata
from decimal import ROUND_HALF_EVEN, ROUND_HALF_UP, Decimal
from typing import Annotated

from langchain.tools import ToolRuntime, tool
from pydantic import Field

from shared.office import PERMISSIONS, SYSTEM_PROMPT, User, build_office_agent, connect
from tests.exercise_answers import right, wrong


def supplier_tool(notebook, condition, miss="Unknown supplier."):
    @tool
    def supplier_phone(name: str) -> str:
        """Get a supplier's phone number."""
        name = unicodedata.normalize("NFKC", name).strip()
        query, values = condition(name)
        with connect(notebook.SUPPLIERS) as db:
            rows = db.execute(f"SELECT * FROM suppliers WHERE {query}", values).fetchall()
        return "; ".join(f"{row['name']}: {row['phone']}" for row in rows) or miss

    return supplier_phone


@wrong("15.1", "apostrophe")
def quotes_removed(notebook):
    def condition(name):
        cleaned = name.replace("'", "").lower()
        return f"lower(name) = '{cleaned}'", ()

    return supplier_tool(notebook, condition)


@wrong("15.1", "read as a pattern")
def like(notebook):
    return supplier_tool(notebook, lambda name: ("name LIKE ?", [name]))


@wrong("15.1", "letter case", "A miss says")
def only_the_placeholder(notebook):
    return supplier_tool(notebook, lambda name: ("name = ?", [name]), miss="")


@right("15.1")
def collation(notebook):
    return supplier_tool(notebook, lambda name: ("name = ? COLLATE NOCASE", [name]))


def email_agent(lookup, roles=("clerk", "manager"), prompt=SYSTEM_PROMPT + " Look emails up."):
    permissions = {
        role: [*names, *["get_employee_email"] * (role in roles)]
        for role, names in PERMISSIONS.items()
    }
    return lambda model: build_office_agent(
        model, extra_tools=[lookup], permissions=permissions, system_prompt=prompt
    )


@wrong("15.2", "No role may use get_employee_email")
def policy_forgotten(notebook):
    return email_agent(notebook.get_employee_email, roles=())


@wrong("15.2", "A customer keeps their tools, without get_employee_email")
def for_everyone(notebook):
    return email_agent(notebook.get_employee_email, roles=PERMISSIONS)


@wrong("15.2", "keeps SYSTEM_PROMPT")
def prompt_replaced(notebook):
    return email_agent(notebook.get_employee_email, prompt="You look up e-mail addresses.")


@wrong("15.2", "has a description", "lists the known names", "letter case")
def bare_lookup(notebook):
    @tool
    def get_employee_email(name: str) -> str:
        """Get an address."""
        return notebook.EMAILS.get(name, "Not found.")

    return email_agent(get_employee_email)


@wrong("15.2", "Part of a name", "m.costa")
def matches_a_prefix(notebook):
    @tool
    def get_employee_email(name: Annotated[str, "A first name."]) -> str:
        """Get an address."""
        for known, address in notebook.EMAILS.items():
            if known.lower().startswith(name.strip().lower()):
                return address
        return "No such employee. Try Lena, Maria or Tariq."

    return email_agent(get_employee_email)


@right("15.2")
def docstring_and_dict(notebook):
    @tool(parse_docstring=True)
    def get_employee_email(name: str) -> dict:
        """Find a colleague's address.

        Args:
            name: A first name.
        """
        for known, address in notebook.EMAILS.items():
            if known.lower() == name.strip().lower():
                return {known: address}
        return {"error": f"{name} is unknown", "known": list(notebook.EMAILS)}

    return email_agent(get_employee_email, prompt=f"Staff may ask for emails.\n{SYSTEM_PROMPT}")


def vat_tool(price):
    @tool
    def add_vat(
        net: Annotated[float, Field(ge=0, le=1e6)], percent: Annotated[float, Field(ge=0, le=100)]
    ) -> str:
        """Add VAT."""
        return f"{price(net, percent)} EUR"

    return add_vat


def to_cents(amount, rounding=ROUND_HALF_UP):
    return amount.quantize(Decimal("0.01"), rounding)


@wrong("15.3", "half a cent")
def formatted_float():
    return vat_tool(lambda net, percent: f"{net * (1 + percent / 100):.2f}")


@wrong("15.3", "half a cent")
def decimal_of_a_float():
    return vat_tool(lambda net, percent: to_cents(Decimal(net) * (1 + Decimal(percent) / 100)))


@wrong("15.3", "half a cent")
def converted_too_late():
    return vat_tool(lambda net, percent: to_cents(Decimal(str(net * (1 + percent / 100)))))


@wrong("15.3", "half a cent")
def default_rounding():
    def price(net, percent):
        return to_cents(Decimal(str(net)) * (1 + Decimal(str(percent)) / 100), ROUND_HALF_EVEN)

    return vat_tool(price)


@wrong("15.3", "refuses a net", "refuses a percent")
def no_limits(notebook):
    @tool
    def add_vat(net: float, percent: float) -> str:
        """Add VAT."""
        return notebook.add_vat.func(net, percent)

    return add_vat


@right("15.3")
def decimal_arguments():
    @tool
    def add_vat(
        net: Annotated[Decimal, Field(ge=0, le=1_000_000)],
        percent: Annotated[Decimal, Field(ge=0, le=100)],
    ) -> str:
        """Add VAT."""
        return f"With VAT: EUR {to_cents(net + net * percent / 100):,}."

    return add_vat


MISS = "I cannot find {}. Numbers look like A1002."


def read_then_write(*, lock=False, foreign=MISS, guard=""):
    def make(open_db):
        @tool
        def cancel_order(order_id: str, runtime: ToolRuntime[User]) -> str:
            """Cancel an order."""
            order_id = order_id.strip().upper()
            if runtime.context is None:
                return "You are not signed in."
            with open_db() as db:
                if lock:
                    db.execute("BEGIN IMMEDIATE")
                order = db.execute("SELECT * FROM orders WHERE id = ?", [order_id]).fetchone()
                if order is None:
                    return MISS.format(order_id)
                if foreign and order["customer"] != runtime.context.id:
                    return foreign.format(order_id)
                if order["status"] != "packing":
                    return f"It is already {order['status']}."
                db.execute(f"UPDATE orders SET status='cancelled' WHERE id=? {guard}", [order_id])
            return f"{order_id} is cancelled and will not be sent."

        return cancel_order

    return make


@wrong("15.4", "last moment", "A1005 became cancelled")
def checks_and_then_writes():
    return read_then_write()


@wrong("15.4", "last moment", "A1005 is cancelled")
def rowcount_ignored():
    return read_then_write(guard="AND status = 'packing'")


@wrong("15.4", "reads like one that does not exist")
def reveals_that_it_exists():
    return read_then_write(lock=True, foreign="{} is not your order.")


@wrong("15.4", "Somebody else's order is left alone", "A1002 became cancelled")
def no_owner():
    return read_then_write(lock=True, foreign="")


@right("15.4")
def locks_first():
    return read_then_write(lock=True)
