# The tarball's files as an RPM. scripts/package defines `bundle` and `bundle_version`.
Name: iolens
Version: %{bundle_version}
Release: 1
Summary: Always-on profiler for the Linux storage stack
License: MIT, with libraries under their own licences
# It needs no library of the host's, and offers none of its own.
AutoReqProv: no

%global __os_install_post %{nil}
%global _build_id_links none
%global _binary_payload w6.gzdio

%description
A daemon that measures with eBPF, keeps history and alerts, and the command line that reports from it.

%install
mkdir -p %{buildroot}/opt %{buildroot}/usr/bin
cp -a %{bundle} %{buildroot}/opt/iolens
cd %{buildroot}
rm opt/iolens/install
ln -s ../../opt/iolens/bin/iolens ../../opt/iolens/bin/iolensd usr/bin
install -D -m 644 -t etc/iolens opt/iolens/share/iolens/iolensd.toml
mkdir usr/lib
mv opt/iolens/lib/systemd opt/iolens/lib/sysusers.d usr/lib
mkdir usr/share
mv opt/iolens/share/man opt/iolens/share/bash-completion usr/share

%files
/opt/iolens
/usr/bin/*
/usr/lib/systemd/system/*
/usr/lib/sysusers.d/*
/usr/share/man/*/*
/usr/share/bash-completion/completions/*
%dir /etc/iolens
%config(noreplace) /etc/iolens/iolensd.toml

# In Lua, so that a root without a shell can take it. As is usual with RPMs, it starts nothing new.
%post -p <lua>
if posix.access("/usr/bin/systemd-sysusers") then os.execute("systemd-sysusers iolens.conf") end
if posix.access("/run/systemd/system") then
  os.execute("systemctl daemon-reload; systemctl try-restart iolensd")
end

%preun -p <lua>
if tonumber(arg[2]) == 0 and posix.access("/run/systemd/system") then
  os.execute("systemctl disable --now iolensd")
end
