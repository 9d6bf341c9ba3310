"""A strategy that uses every documented member, and sends what it read to the model, where a change shows."""

LIMITS = ("max_query_count", "single_chain_max_step", "tree_beam_size", "answer_count")
PROGRESS = ("query_count", "now_expand_num", "status", "terminal_node", "give_up_node")
OF_A_NODE = ("is_terminal", "pruned", "observation", "observation_code", "node_type", "function", "description")


def search(self, root_node):
    [failed] = self._step(node=root_node, note="Try the first gauge.", without=["bolt_gauge"])
    [retried] = self._retry(leaf=failed)
    had_tries = self._add_diversity_prompt(node=root_node)
    [found] = self._step(root_node, None, ["acme_gauge"])
    scores = self._rank_nodes(candidates=[retried, found])
    retried.make_finish(k=2)

    seen = [getattr(self, name) for name in LIMITS + PROGRESS]
    seen += [getattr(found, name) for name in OF_A_NODE]
    seen += [(entry["name"], entry["description"], entry["parameters"]) for entry in self.functions]
    seen += [had_tries, scores, found.get_depth(), found.expand_num, found.father.node_type, len(root_node.children)]
    found.messages.append({"role": "user", "content": repr(seen)})
    found.messages.append({"role": "user", "content": "Never sent.", "valid": False})

    self.terminal_node += self._step(found)
    self.status = 1
