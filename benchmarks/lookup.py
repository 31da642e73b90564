"""How often `lookup` finds a tool that an AgentDojo user task really uses.

    python benchmarks/lookup.py FOLDER [--model Xenova/all-MiniLM-L6-v2]

FOLDER holds agentdojo-tools.json, as `{suite: {"tools": [{name, description}]}}`, and
agentdojo-tasks.jsonl, with `{suite, kind, prompt, calls: [{tool}]}` on each line.
`--model` takes the ONNX build of a sentence-transformers model from Hugging Face, and needs
`pip install onnxruntime "tokenizers>=1" huggingface_hub`.
"""

import argparse
import json
from pathlib import Path
from urllib.parse import quote

from rdflib import RDF, RDFS, Graph, Literal, Namespace

from capgate_kg import Gate

CG = Namespace("https://w3id.org/capgate#")
EX = Namespace("https://example.org/agentdojo#")


def gate_for(tools):
    """One capability per tool, with the tool's description as its comment."""
    graph = Graph()
    graph.add((EX.assistant, RDF.type, CG.Agent))
    for name, description in {tool["name"]: tool["description"] for tool in tools}.items():
        capability = EX[quote(name)]
        graph.add((capability, RDF.type, CG.Capability))
        graph.add((capability, CG.authorizationLevel, CG.Public))
        graph.add((capability, RDFS.comment, Literal(description)))
        graph.add((EX.assistant, CG.hasCapability, capability))
    return Gate.load(graph)


def ranks(folder, *, pooled, embed=None):
    """For each user task, the place of the first tool that it uses, or None past the fifth."""
    suites = json.loads((folder / "agentdojo-tools.json").read_text(encoding="utf-8"))
    if pooled:
        everything = gate_for(tool for suite in suites.values() for tool in suite["tools"])
        gates = dict.fromkeys(suites, everything)
    else:
        gates = {name: gate_for(suite["tools"]) for name, suite in suites.items()}
    lines = (folder / "agentdojo-tasks.jsonl").read_text(encoding="utf-8").splitlines()
    places = []
    for task in (task for task in map(json.loads, lines) if task["kind"] == "user"):
        used = {call["tool"] for call in task["calls"]}
        hits = gates[task["suite"]].lookup(task["prompt"], "assistant", 5, embed=embed)
        places.append(next((n for n, hit in enumerate(hits, 1) if hit["capability"] in used), None))
    return places


def onnx_embedder(model):
    import numpy as np
    from huggingface_hub import hf_hub_download
    from onnxruntime import InferenceSession
    from tokenizers import Tokenizer, Truncation

    session = InferenceSession(hf_hub_download(model, "onnx/model.onnx"))
    tokenizer = Tokenizer.from_file(hf_hub_download(model, "tokenizer.json")).compile()

    def vector(text):
        encoded = tokenizer.encode(text, padding=None, truncation=Truncation(256))
        ids = np.array([encoded.ids], dtype=np.int64)
        inputs = {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0}
        return session.run(None, inputs)[0][0].mean(axis=0)

    return lambda texts: [vector(text) for text in texts]


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path)
    parser.add_argument("--model")
    options = parser.parse_args()
    rankers = {"BM25": None}
    if options.model:
        rankers[f"BM25 + {options.model}"] = onnx_embedder(options.model)
    for ranker, embed in rankers.items():
        for policy, pooled in (("one policy for all suites", True), ("a policy per suite", False)):
            places = ranks(options.folder, pooled=pooled, embed=embed)
            found = len(places) - places.count(None)
            print(
                f"{ranker}, {policy}: top 5 for {found} of {len(places)} "
                f"({found / len(places):.0%}), first for {places.count(1)}"
            )


if __name__ == "__main__":
    main()
