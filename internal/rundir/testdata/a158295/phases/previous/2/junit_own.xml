<testsuite><testcase name="a"/><testcase name="b"><failure message="boom"/></testcase></testsuite>
