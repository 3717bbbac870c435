// Pages that run whatever a request tells them to.

rule php_web_shell {
  meta:
    description = "PHP that runs text from a request, or text that it first unpacks"
    author = "Luduan"
    severity = "high"
  strings:
    $input1 = "$_GET"
    $input2 = "$_POST"
    $input3 = "$_REQUEST"
    $input4 = "$_COOKIE"
    $direct = /(eval|assert|system|passthru|shell_exec|popen) ?\( ?@?([a-z_0-9]{4,20} ?\( ?)?\$_(GET|POST|REQUEST|COOKIE)/
    $packed1 = "eval(base64_decode(" nocase
    $packed2 = "eval(gzinflate(" nocase
    $packed3 = "eval(gzuncompress(" nocase
    $packed4 = "eval(str_rot13(" nocase
    $php = "<?php" nocase
  condition:
    (any of ($input*) and $direct) or ($php and any of ($packed*))
}

rule jsp_web_shell {
  meta:
    description = "A Java page that runs a command or loads a class from a request"
    author = "Luduan"
    severity = "high"
  strings:
    $input1 = "request.getParameter("
    $input2 = "request.getReader("
    $run1 = "getRuntime().exec("
    $run2 = "new ProcessBuilder("
    $run3 = "defineClass("
  condition:
    filesize < 500KB and any of ($input*) and any of ($run*)
}

rule asp_web_shell {
  meta:
    description = "An ASP or ASP.NET page that runs text from a request"
    author = "Luduan"
    severity = "high"
  strings:
    $direct1 = "eval(Request" nocase
    $direct2 = "eval request(" nocase
    $direct3 = "execute(request(" nocase
    $direct4 = "execute request(" nocase
    $page = "<%@ Page" nocase
    $start1 = "ProcessStartInfo" nocase
    $start2 = "cmd.exe" nocase
  condition:
    filesize < 500KB and (any of ($direct*) or ($page and all of ($start*)))
}
