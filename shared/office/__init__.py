"""The office assistant of lesson 15, finished. Copy this folder, and pass it a model.

agent = build_office_agent(model)
agent.invoke({"messages": "Where is order A1001?"}, context=User("kim", "customer"))
"""

# Imports are relative throughout, so that a copy works under any name.
from .access import PERMISSIONS, User, current_user
from .agent import BUSINESS_TOOLS, SYSTEM_PROMPT, build_office_agent, business_tools
from .database import connect, create_database, sample_database

__all__ = [
    "BUSINESS_TOOLS",
    "PERMISSIONS",
    "SYSTEM_PROMPT",
    "User",
    "build_office_agent",
    "business_tools",
    "connect",
    "create_database",
    "current_user",
    "sample_database",
]
