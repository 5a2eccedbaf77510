"""OpenAI's and Google's own clients against `moderation serve`."""

import json
import os
from contextlib import closing

import httplib2
import openai
import pytest
from googleapiclient import discovery
from googleapiclient.errors import HttpError

from moderation.web.api.perspective import error_body
from moderation.web.refusals import Refusal
from tests.support.samples import CHINESE_INSULT, HARMLESS, INSULT
from tests.support.servers import service


@pytest.fixture(scope="module")
def api(tmp_path_factory):
    home = tmp_path_factory.mktemp("home")
    with service(env=os.environ | {"MODERATION_HOME": str(home)}, cwd=home) as client:
        yield client


@pytest.fixture
def key(api):
    return api.headers["Authorization"].removeprefix("Bearer ")


def moderate(api, key, given):
    direct = openai.DefaultHttpxClient(trust_env=False)
    with openai.OpenAI(base_url=f"{api.base_url}/v1", api_key=key, http_client=direct) as client:
        return client.moderations.create(model="omni-moderation-latest", input=given)


def analyze(api, key, text, attributes=None, **more):
    address = f"{api.base_url}/$discovery/rest?version=v1alpha1"
    options = {"developerKey": key, "discoveryServiceUrl": address, "cache_discovery": False}
    with closing(httplib2.Http(proxy_info=None)) as direct:
        client = discovery.build("commentanalyzer", "v1alpha1", direct, **options)
        body = {"comment": {"text": text}, "requestedAttributes": attributes or {"TOXICITY": {}}}
        return client.comments().analyze(body=body | more).execute()


def test_the_openai_client_gets_results_that_fit_its_types(api, key):
    answer = moderate(api, key, [INSULT, HARMLESS, CHINESE_INSULT])
    openai.types.ModerationCreateResponse.model_validate(answer.to_dict())
    assert [(r.flagged, r.categories.harassment) for r in answer.results] == [
        (1, 1),
        (0, 0),
        (1, 1),
    ]
    applied = answer.results[0].category_applied_input_types
    assert (applied.hate, applied.self_harm, applied.sexual_minors) == (["text"], ["text"], [])
    assert moderate(api, key, INSULT).results == answer.results[:1]
    [both] = moderate(api, key, [{"type": "text", "text": t} for t in (HARMLESS, INSULT)]).results
    assert both.flagged


def test_the_openai_client_gets_its_own_errors(api, key):
    with pytest.raises(openai.BadRequestError, match="never fetched"):
        moderate(api, key, [{"type": "image_url", "image_url": {"url": "https://a.example/b"}}])
    with pytest.raises(openai.BadRequestError, match="65536"):
        moderate(api, key, "x" * 65_537)
    with pytest.raises(openai.BadRequestError, match="at most 1000 items"):
        moderate(api, key, ["x"] * 1001)
    with pytest.raises(openai.BadRequestError, match=r"parts\.0: .*needs a `text`"):
        moderate(api, key, [{"type": "text", "content": HARMLESS}])
    with pytest.raises(openai.AuthenticationError) as refusal:
        moderate(api, "sk-wrong", HARMLESS)
    assert refusal.value.code == "invalid_api_key"


def test_googles_client_gets_scores_and_spans_in_utf16(api, key):
    wanted = {"TOXICITY": {}, "INSULT": {"scoreThreshold": 0.5}, "THREAT": {"scoreThreshold": 0.5}}
    answer = analyze(api, key, f"Hello 😀. {INSULT}", wanted, spanAnnotations=True, clientToken="7")
    scores = answer["attributeScores"]
    assert (answer["languages"], answer["clientToken"], [*scores]) == (
        ["en"],
        "7",
        ["TOXICITY", "INSULT"],
    )
    assert scores["TOXICITY"]["summaryScore"]["value"] > 0.5
    spans = {name: [(s["begin"], s["end"]) for s in scores[name]["spanScores"]] for name in scores}
    assert spans == {"TOXICITY": [(0, 10), (10, 26)], "INSULT": [(10, 26)]}
    assert analyze(api, key, CHINESE_INSULT)["detectedLanguages"] == ["zh"]


@pytest.mark.parametrize(
    ("text", "more", "cause"),
    [
        ("", {}, "COMMENT_EMPTY"),
        (HARMLESS, {"attributes": {"FLIRTATION": {}}}, "Unknown requested attribute: FLIRTATION"),
        (HARMLESS, {"languages": ["de"]}, "LANGUAGE_NOT_SUPPORTED_BY_ATTRIBUTE"),
        ("Сегодня хорошая погода", {}, "LANGUAGE_NOT_SUPPORTED_BY_ATTRIBUTE"),
    ],
    ids=["empty", "attribute", "named language", "detected language"],
)
def test_what_is_not_assessed_is_an_error_and_no_zero(api, key, text, more, cause):
    with pytest.raises(HttpError, match=cause) as refusal:
        analyze(api, key, text, **more)
    assert refusal.value.status_code == 400
    if text:
        dropped = analyze(api, key, text, dropUnsupportedAttributes=True, **more)
        assert dropped["attributeScores"] == {}


def test_perspective_wants_its_key_but_no_content_type(api, key):
    body = json.dumps({"comment": {"text": HARMLESS}, "requested_attributes": {"INSULT": {}}})
    path = "/v1alpha1/comments:analyze"
    assert api.post(path, content=body, params={"key": key}).is_success
    assert api.post(path, content=body).json()["error"]["status"] == "UNAUTHENTICATED"


def test_perspective_takes_nulls_and_suggestions_and_names_a_rate_limit(api, key):
    body = {"comment": {"text": INSULT}, "requestedAttributes": {"TOXICITY": None}}
    nulls = dict.fromkeys(("languages", "spanAnnotations", "dropUnsupportedAttributes"))
    answer = api.post(f"/v1alpha1/comments:analyze?key={key}", json=body | nulls).json()
    assert list(answer["attributeScores"]) == ["TOXICITY"]
    path, suggestion = "/v1alpha1/comments:suggestscore", body | {"clientToken": "a"}
    assert api.post(f"{path}?key={key}", json=suggestion).json() == {"clientToken": "a"}
    assert api.post(path, json=suggestion).json()["error"]["status"] == "UNAUTHENTICATED"
    assert error_body(Refusal(429, "too fast"))["error"]["status"] == "RESOURCE_EXHAUSTED"
