"""The API server's refusals."""

from reckoner_ng.model.errors import ReckonerError
from reckoner_ng.model.objects import Json


class ApiError(ReckonerError):
    def __init__(self, status: int, answer: Json) -> None:
        self.status = status
        self.message = str(answer.get("message") or f"HTTP status {status}")
        self.causes: list[Json] = (answer.get("details") or {}).get("causes") or []
        super().__init__(self._describe())

    def _describe(self) -> str:
        return f"The API server refused a request: {self.message}"


class NotFoundError(ApiError):
    pass


class ConflictError(ApiError):
    pass


class ForbiddenError(ApiError):
    def _describe(self) -> str:
        if " cannot " not in self.message:  # admission, not RBAC
            return super()._describe()
        return f"Missing rights: {self.message}. Ask for that right, or use a context that has it."


def api_error(status: int, answer: Json) -> ApiError:
    return {403: ForbiddenError, 404: NotFoundError, 409: ConflictError}.get(status, ApiError)(status, answer)
