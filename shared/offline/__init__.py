"""The offline provider. It speaks JSON, and knows neither LangChain nor any lesson."""
