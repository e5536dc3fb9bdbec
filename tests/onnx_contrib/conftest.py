import pytest
from onnx import helper

from tests.graphs import Graph

DOMAIN = "com.microsoft"


class ContribGraph(Graph):
    """`g.ms("Gelu", x)` adds an op of ONNX Runtime's domain. Attributes of None are left out."""

    def ms(self, op, *operands, **attributes):
        return getattr(self, op)(*operands, domain=DOMAIN, **attributes)

    def omit(self, *results):
        """Leaves these outputs of the latest node unnamed."""
        outputs = self._nodes[-1].output
        for result in results:
            outputs[list(outputs).index(result.name)] = ""

    def model(self, *results):
        model = super().model(*results)
        model.opset_import.append(helper.make_opsetid(DOMAIN, 1))
        return model

    def refusal(self, *results):
        return self.tensmith("inspect", self.model_file(*results), status=1).stderr


@pytest.fixture
def g(tensmith, oracle):
    return ContribGraph(tensmith, oracle)
