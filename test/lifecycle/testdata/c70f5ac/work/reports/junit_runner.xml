<?xml version="1.0" encoding="UTF-8"?>
<testsuites tests="6" failures="0" errors="0" skipped="0" time="0.646">
  <testsuite name="kubetest" tests="6" failures="0" errors="0" skipped="0" time="0.646" timestamp="2026-12-31T17:25:26">
    <testcase name="Up" classname="e2e.go" time="0.123">
      <properties>
        <property name="log" value="logs/Up.log"></property>
      </properties>
    </testcase>
    <testcase name="install" classname="e2e.go" time="0.058">
      <properties>
        <property name="log" value="logs/install.log"></property>
      </properties>
    </testcase>
    <testcase name="bare" classname="e2e.go" time="0.034">
      <properties>
        <property name="log" value="logs/bare.log"></property>
      </properties>
    </testcase>
    <testcase name="IsUp" classname="e2e.go" time="0.000">
      <properties>
        <property name="log" value="logs/IsUp.log"></property>
      </properties>
    </testcase>
    <testcase name="check" classname="e2e.go" time="0.052">
      <properties>
        <property name="log" value="logs/check.log"></property>
      </properties>
    </testcase>
    <testcase name="DumpClusterLogs" classname="e2e.go" time="0.027">
      <properties>
        <property name="log" value="logs/DumpClusterLogs.log"></property>
      </properties>
    </testcase>
  </testsuite>
</testsuites>
