WINE := .cache/wine

.PHONY: test-wine

test-wine: build $(WINE)/unpacked ## The Windows hook's denials, under Wine
	GOOS=windows GOARCH=amd64 $(GO_BUILD) -o $(WINE)/ ./cmd/tollrun
	TOLLRUN_TEST_WINE=$(CURDIR)/$(WINE) $(GO_TEST) -tags harness ./test/windows

# Debian's wineserver is a script that looks for an installed Wine.
$(WINE)/unpacked:
	hack/unpack-packages $(WINE) wine64 libwine libz-mingw-w64
	ln -sf wineserver64 $(WINE)/usr/lib/wine/wineserver
	touch $@
