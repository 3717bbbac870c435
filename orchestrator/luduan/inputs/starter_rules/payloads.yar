// What malware is for, on any platform.

rule ransom_note {
  meta:
    description = "Says that files were encrypted, and how to pay"
    author = "Luduan"
    severity = "high"
  strings:
    $claim1 = "files have been encrypted" ascii wide nocase
    $claim2 = "files are encrypted" ascii wide nocase
    $claim3 = "files were encrypted" ascii wide nocase
    $claim4 = "data has been encrypted" ascii wide nocase
    $claim5 = "network has been encrypted" ascii wide nocase
    $claim_zh1 = "文件已被加密"
    $claim_zh2 = { 87 65 F6 4E F2 5D AB 88 A0 52 C6 5B }  // the same, in UTF-16
    $claim_zh3 = { CE C4 BC FE D2 D1 B1 BB BC D3 C3 DC }  // and in GBK
    $demand1 = "bitcoin" ascii wide nocase
    $demand2 = ".onion" ascii wide nocase
    $demand3 = "ransom" ascii wide nocase
    $demand4 = "tor browser" ascii wide nocase
    $demand5 = "decryptor" ascii wide nocase
    $demand6 = " BTC" ascii wide nocase
    $demand7 = "to decrypt" ascii wide nocase
    $demand8 = "monero" ascii wide nocase
    $demand_zh1 = "比特币"
    $demand_zh2 = { D4 6B 79 72 01 5E }
    $demand_zh3 = { B1 C8 CC D8 B1 D2 }
  condition:
    any of ($claim*) and any of ($demand*)
}

rule cryptocurrency_miner {
  meta:
    description = "Connects to a mining pool, or holds the options of a miner"
    author = "Luduan"
    severity = "high"
  strings:
    $pool1 = "stratum+tcp://" ascii wide
    $pool2 = "stratum+ssl://" ascii wide
    $mark1 = "xmrig" ascii wide nocase
    $mark2 = "donate-level" ascii wide nocase
    $mark3 = "cryptonight" ascii wide nocase
    $mark4 = "mining.subscribe" ascii wide nocase
    $mark5 = "mining.authorize" ascii wide nocase
    $mark6 = "randomx" ascii wide nocase
  condition:
    any of ($pool*) or 2 of ($mark*)
}

rule chat_service_exfiltration {
  meta:
    description = "Sends data through a Telegram bot or a Discord webhook"
    author = "Luduan"
    severity = "medium"
  strings:
    $service1 = "api.telegram.org/bot" ascii wide
    $service2 = "discord.com/api/webhooks/" ascii wide
    $service3 = "discordapp.com/api/webhooks/" ascii wide
  condition:
    any of them
}

rule linux_botnet {
  meta:
    description = "Holds the marks of worms that take over routers and cameras"
    author = "Luduan"
    severity = "high"
  strings:
    $mark1 = "/dev/watchdog"
    $mark2 = "/bin/busybox "
    $mark3 = "TSource Engine Query"
    $mark4 = "xc3511"
    $mark5 = "vizxv"
    $mark6 = "/proc/net/tcp"
    $mark7 = "UDPFLOOD"
    $mark8 = "/dev/misc/watchdog"
  condition:
    uint32(0) == 0x464C457F and 4 of them
}

rule linux_preload_rootkit {
  meta:
    description = "A library that wraps directory listing and names the preload file"
    author = "Luduan"
    severity = "medium"
  strings:
    $wrap1 = "readdir64"
    $wrap2 = "dlsym"
    $file = "ld.so.preload"
  condition:
    uint32(0) == 0x464C457F and filesize < 500KB and all of them
}
