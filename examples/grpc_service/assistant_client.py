"""A gRPC service under test. It needs `pip install grpcio-tools`.

evalkeel run SUITE --model python:assistant_client:Assistant --base-url 127.0.0.1:50051
"""

import grpc

from evalkeel import Failure, ModelError, ModelRunner

# Compiles the file on import. A real project imports its generated modules instead.
protos, services = grpc.protos_and_services("assistant.proto")

# Any other status is an error for that case alone.
FAILURES = {
    grpc.StatusCode.UNAVAILABLE: Failure.UNREACHABLE,
    grpc.StatusCode.RESOURCE_EXHAUSTED: Failure.THROTTLED,
    grpc.StatusCode.DEADLINE_EXCEEDED: Failure.TIMEOUT,
    grpc.StatusCode.UNAUTHENTICATED: Failure.FATAL,
}


class Assistant(ModelRunner):
    def __init__(self, base_url: str):
        self.stub = services.AssistantStub(grpc.insecure_channel(base_url))

    def run(self, prompt, **kwargs):
        try:
            return self.stub.Ask(protos.Question(text=prompt), timeout=60).text
        except grpc.RpcError as error:
            failure = FAILURES.get(error.code(), Failure.CASE)
            raise ModelError(f"{error.code().name}: {error.details()}", failure) from None
