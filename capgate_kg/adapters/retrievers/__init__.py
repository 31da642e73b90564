"""`Gate.lookup` as a retriever: see the modules `langchain` and `llama_index`."""
