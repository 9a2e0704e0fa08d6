from clusters.providers.clusterapi.objects import redact, secrets_in


def test_a_secrets_values_are_hidden_however_a_server_quotes_them():
    secret = {"kind": "Secret", "data": {"a": "aHVudGVyMg=="}, "stringData": {"b": 'one "line"\nanother', "c": 123456}}
    message = r'aHVudGVyMg== or hunter2, "one \"line\"\nanother" and 123456 are wrong'
    assert redact(message, secrets_in([secret])) == '… or …, "…" and … are wrong'
