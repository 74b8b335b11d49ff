"""Requests generated from our own OpenAPI document never cause a fault."""

import schemathesis
from hypothesis import HealthCheck, Phase, given, settings

# These stop the server, never end, or reach beyond it.
SKIPPED = ("/api/event", "/api/service/retire", "/shell", "/api/provider", "/api/pair", "/auth")


def test_no_generated_request_causes_a_server_error(noir):
    chat, service = noir.chat(), noir.home.record()
    schema = schemathesis.openapi.from_dict(noir.api.get("/openapi.json"))
    operations = [result.ok() for result in schema.get_all_operations()]
    operations = [operation for operation in operations if not any(part in operation.path for part in SKIPPED)]
    assert len(operations) > 40
    for operation in sorted(operations, key=lambda operation: operation.method.upper() == "DELETE"):
        check(operation, service, chat.id, noir.project)


def check(operation, service, session_id, project, examples=3):
    @settings(
        max_examples=examples,
        derandomize=True,
        deadline=None,
        database=None,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )
    @given(operation.as_strategy())
    def send(case):
        if "sessionID" in case.path_parameters:
            case.path_parameters["sessionID"] = session_id
        # Generated folders would be real ones, such as the root.
        case.query["location[directory]"] = str(project)
        for holder in (case.body, case.body.get("location")) if isinstance(case.body, dict) else ():
            if isinstance(holder, dict) and "directory" in holder:
                holder["directory"] = str(project)
        response = case.call(service.url, headers={"Authorization": f"Bearer {service.password}"})
        assert response.status_code < 500, (operation.label, case.body, case.query, response.text)

    send()
