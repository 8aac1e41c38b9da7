import cloudpickle
import pytest


@pytest.fixture
def functions_travel_by_value(request):
    cloudpickle.register_pickle_by_value(request.module)
    yield
    cloudpickle.unregister_pickle_by_value(request.module)
