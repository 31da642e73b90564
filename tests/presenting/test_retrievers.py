"""The retrievers, inside the real libraries."""

import asyncio
import subprocess
import sys

import pytest
from langchain_core.documents import Document
from langchain_core.embeddings import DeterministicFakeEmbedding
from langchain_core.tools import create_retriever_tool
from langchain_core.vectorstores import InMemoryVectorStore
from llama_index.core import Document as LlamaDocument
from llama_index.core import SummaryIndex
from llama_index.core.llms import MockLLM
from llama_index.core.node_parser import TokenTextSplitter
from llama_index.core.query_engine import RetrieverQueryEngine

from capgate_kg import Gate
from capgate_kg.adapters.retrievers import langchain, llama_index
from tests.support import DATA, data_of

AGENT = "Senior-Support-Agent"


@pytest.fixture(scope="module")
def gate():
    return Gate.load(DATA / "support")


def test_langchain(gate):
    retriever = langchain.GateRetriever(gate=gate, agent=AGENT)
    (hit,) = gate.lookup("refund", AGENT)
    (document,) = retriever.invoke("refund")
    assert {"text": document.page_content, **document.metadata} == hit
    assert asyncio.run(retriever.ainvoke("refund")) == [document]
    tool = create_retriever_tool(retriever, "authority", "What you may do.")
    assert tool.invoke({"query": "refund"}) == hit["text"]


def test_langchain_refuses_a_misspelt_agent(gate):
    with pytest.raises(ValueError, match="agnet"):
        langchain.GateRetriever(gate=gate, agnet=AGENT)


def test_llama_index(gate):
    retriever = llama_index.GateRetriever(gate, agent=AGENT)
    (hit,) = gate.lookup("refund", AGENT)
    (node,) = retriever.retrieve("refund")
    assert {"text": node.text, "score": node.score, **node.metadata} == hit
    assert asyncio.run(retriever.aretrieve("refund")) == [node]
    engine = RetrieverQueryEngine.from_args(retriever, llm=MockLLM())  # It echoes its prompt.
    assert hit["text"] in str(engine.query("refund"))


def test_both_take_k_and_an_embedding_function(gate):
    options = {"k": 2, "embed": lambda texts: [[1.0] for _ in texts]}
    assert len(langchain.GateRetriever(gate=gate, **options).invoke("zebra")) == 2
    assert len(llama_index.GateRetriever(gate, **options).retrieve("zebra")) == 2


NAMES = ["handbook", "forecast", "salaries", "unheard-of"]
READER = {"agent": "rag-bot", "capability": "read_document", "acting_for": "ines"}


@pytest.fixture(scope="module")
def company():
    return Gate.load(DATA / "company", data=data_of(DATA / "company"))


@pytest.mark.parametrize("how", [{}, {"args": lambda found: {"id": found.metadata["name"]}}])
def test_langchain_keeps_what_may_be_read(company, how):
    store = InMemoryVectorStore(DeterministicFakeEmbedding(size=4))
    named = [Document(name, id=name, metadata={"name": name}) for name in NAMES]
    store.add_documents([*named, Document("with no name")])
    inner = store.as_retriever(search_kwargs={"k": 1})
    retriever = langchain.FilteredRetriever(retriever=inner, gate=company, **READER, **how)
    found = retriever.invoke("plans", k=9)
    assert sorted(each.page_content for each in found) == ["forecast", "handbook"]
    assert asyncio.run(retriever.ainvoke("plans", k=9)) == found


@pytest.mark.parametrize("how", [{}, {"args": lambda found: found.metadata["name"]}])
def test_llama_index_keeps_what_may_be_read(company, how):
    named = [LlamaDocument(text=name, id_=name, metadata={"name": name}) for name in NAMES]
    index = SummaryIndex.from_documents(
        [*named, LlamaDocument(text="with no name")],
        transformations=[TokenTextSplitter(tokenizer=str.split)],
    )
    retriever = llama_index.FilteredRetriever(index.as_retriever(), company, **READER, **how)
    found = retriever.retrieve("plans")
    assert [each.text for each in found] == ["handbook", "forecast"]
    assert asyncio.run(retriever.aretrieve("plans")) == found


@pytest.mark.parametrize(
    ("module", "package"), [("langchain", "langchain_core"), ("llama_index", "llama_index")]
)
def test_a_missing_library_names_the_extra(module, package):
    hide = f"import sys; sys.modules[{package!r}] = None"
    code = f"{hide}; import capgate_kg.adapters.retrievers.{module}"
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert f'pip install ".[{module.replace("_", "-")}]"' in result.stderr
