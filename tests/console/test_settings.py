def test_no_page_may_run_a_script_that_is_not_a_file_of_the_console(world):
    for url in ("/", "/accounts/login/", "/admin/", "/api/v1/docs/", "/missing/"):
        answer = world.root.pages.get(url)
        policy = dict(each.split(" ", 1) for each in answer["Content-Security-Policy"].split("; "))
        assert policy["script-src"] == policy["connect-src"] == policy["form-action"] == "'self'"
        assert policy["default-src"] == policy["frame-ancestors"] == policy["base-uri"] == "'none'"
        assert "<script>" not in answer.text
