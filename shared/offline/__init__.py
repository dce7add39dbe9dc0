"""The offline provider. It speaks chat-completions JSON and knows neither LangChain nor a lesson."""
